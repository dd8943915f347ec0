from embr_engine.tasks.samples import mask_sample


def test_each_lesson_ends_when_it_is_done(launch):
    user = launch(None)
    user.mode("mask").sample = mask_sample()  # whose classic cards differ
    user.take_offer("Learn to label")
    tour, places, heights = user.window.tour, [], set()

    def then():
        user.settle()
        places.append(tour.place)
        heights.add(tour.height())  # or the photo would jump

    def name(label):
        user.press("C")
        user.type(label)
        user.press("Return")
        user.wait_until(user.canvas.hasFocus)
        then()

    then()
    user.click(user.card(1))
    then()
    user.draw((230, 100))
    then()
    name("astronaut")
    user.press("N")
    then()
    user.draw((400, 420))
    then()
    name("helmet")
    user.press("Shift+R")
    user.draw((355, 5), (465, 285))
    then()
    name("shuttle")
    user.press("Return")
    then()
    assert places == [0, 1, 2, 3, 3, 4, 5, 5, 6, 7] and len(heights) == 1
    assert [item.label for item in user.editor.objects] == ["astronaut", "helmet", "shuttle"]
    assert tour.ring.parent() is user.window.invitation and not tour.next.isEnabled()


def test_the_faster_way_of_naming_works_in_it_too(launch):
    user = launch(None)
    user.press("H")
    user.menu("Learn to label")
    user.settle()
    assert user.canvas.shows_overlay and not user.window.hint_bar.tour.isVisible()
    user.press("C")
    user.type("patch")
    user.press("Shift+Return")
    user.wait_until(user.canvas.hasFocus)
    user.draw((400, 420))
    user.settle()
    user.type("helmet")
    user.press("Return")
    assert [item.label for item in user.editor.objects] == ["patch", "helmet"]


def test_it_goes_back_to_the_photo_and_the_mode(launch, folder):
    user = launch(folder, "pose")
    user.press("D")
    user.settle()
    key = user.app.navigator.key
    user.menu("Learn to label")
    user.settle()
    assert user.editor.kind == "mask" and user.app.workspace.store is None
    user.menu("Tour of the method")
    user.settle()
    assert not user.window.tour.isVisible()
    user.take_offer("End the tour")
    assert (user.editor.kind, user.app.navigator.key) == ("pose", key)
    assert user.window.hint_bar.isVisible() and not user.window.hint_bar.tour.isVisible()


def test_opening_a_folder_ends_it(launch, folder):
    user = launch(None)
    user.menu("Learn to label")
    user.open(folder)
    assert user.window.hint_bar.isVisible() and not user.window.tour.isVisible()
